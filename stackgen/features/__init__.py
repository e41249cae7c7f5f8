"""What users do with a fleet: review, roll out, verify, pin and import."""
