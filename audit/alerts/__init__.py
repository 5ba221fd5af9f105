"""When alerts fire and resolve, their diagnosis, and what people do about them."""
