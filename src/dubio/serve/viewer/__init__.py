"""The served page's pictures: cases that are read on demand and kept, and the windows cut from them."""
