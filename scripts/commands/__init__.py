"""What each command does, given its flags."""
