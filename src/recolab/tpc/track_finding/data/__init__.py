"""What the track finder takes and gives: hits merged into peaks, and the tracks found."""
