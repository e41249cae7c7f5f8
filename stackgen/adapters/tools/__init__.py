"""The programs that stackgen runs: their pins, their installation, and where they are found."""
