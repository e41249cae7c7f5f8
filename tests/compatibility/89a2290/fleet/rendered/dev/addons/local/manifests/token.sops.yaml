apiVersion: v1
kind: Secret
metadata:
    name: token
stringData:
    token: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]
sops:
    mac: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]
    encrypted_regex: ^(data|stringData)$
