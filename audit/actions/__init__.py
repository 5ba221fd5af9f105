"""What a user can do, and who may: behind Python, the commands, the pages and HTTP alike."""
