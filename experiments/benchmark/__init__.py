"""Times of every command and function, beside other programs that do the same job."""
