apiVersion: v2
name: mine
version: 0.1.0
appVersion: 1.10
