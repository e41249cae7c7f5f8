# Written by stackgen. Change the inputs, not this file.
apiVersion: stackgen/v1
checksum: sha256:0980998ccd6d8fcd3f47317ca00a6bba7f275f619f801868ce8f1a8af8a3795a
stack: platform
version: "1.0.0"
