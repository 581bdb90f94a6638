"""From files, folders and zips to clean submissions."""
