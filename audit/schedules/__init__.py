"""What a track owes: the grids and habits that its targets show, and its calendar."""
