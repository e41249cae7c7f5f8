"""What the files of a governed inventory folder may do."""
