"""What routes are told, and its delivery."""
