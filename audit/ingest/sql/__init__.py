"""Reading a user's SQL table or query, once or by repeated syncs."""
