"""What the pages share. Each page's own parts are in a folder."""
