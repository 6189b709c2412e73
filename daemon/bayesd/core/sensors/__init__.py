"""What holds a current reading: plain and derived sensors, baselines, and feeds of alerts."""
