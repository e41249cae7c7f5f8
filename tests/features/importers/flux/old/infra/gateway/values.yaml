timeouts:
  idle: 90s
