apiVersion: v2
name: lbhealth
description: Tunes and guards the Octavia health monitors in front of CAPO clusters' API servers.
type: application
keywords: [cluster-api, openstack, octavia]
sources: [https://github.com/lbhealth/lbhealth]
# make chart and make release put their own version in place of these two.
version: 0.2.0
appVersion: 0.2.0
