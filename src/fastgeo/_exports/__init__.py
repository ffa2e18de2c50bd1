"""Gets the data of an index back out. `formats` lists the kinds of file."""
