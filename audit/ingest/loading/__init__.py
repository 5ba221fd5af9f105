"""From parsed rows to the store: keys, duplicates, rejections and roll-ups."""
