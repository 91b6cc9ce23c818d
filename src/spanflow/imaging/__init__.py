"""From one core's multiplexed images to its cell table."""
