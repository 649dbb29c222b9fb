"""One module for each command, which joins the parts below."""
