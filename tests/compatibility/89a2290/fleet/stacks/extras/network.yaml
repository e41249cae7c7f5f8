mtu: 1400
mode: 'on'
zone: '007'
