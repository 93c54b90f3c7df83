apiVersion: v2
name: lbhealth
description: Tunes and guards the Octavia health monitors in front of CAPO clusters' API servers.
type: application
version: 0.1.0
appVersion: 0.1.0
