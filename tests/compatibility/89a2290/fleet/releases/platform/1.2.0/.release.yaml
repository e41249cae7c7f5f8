# Written by stackgen. Change the inputs, not this file.
apiVersion: stackgen/v1
checksum: sha256:d2b0a2318d988cd9731a33822e6e7e491fe583db3df21de6434b37416c241ffa
stack: platform
version: "1.2.0"
