apiVersion: v1
kind: Secret
metadata:
    name: database
stringData:
    password: ENC[AES256_GCM,data:c2hvcA==,iv:aXY=,tag:dGFn,type:str]
sops:
    lastmodified: "2025-03-04T05:06:07Z"
    mac: ENC[AES256_GCM,data:bWFj,iv:aXY=,tag:dGFn,type:str]
    encrypted_regex: ^(data|stringData)$
    version: 3.9.0
