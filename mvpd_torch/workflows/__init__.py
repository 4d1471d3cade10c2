"""What each command does, from settings to files. Nothing here parses arguments or prints."""
