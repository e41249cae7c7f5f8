# Written by stackgen. Change the inputs, not this file.
apiVersion: stackgen/v1
checksum: sha256:9a97400f930d25d669fe0fd33cb9a9e5cc584f2900cdedf984d5b5c6ec02e75d
stack: platform
version: "1.1.0"
