version: 1
defaults:
  ejectOutliers: false
providers:
  ovn:
    ejectOutliers: true
  amphorav1:
    ejectOutliers: off
  amphorav2:
    ejectOutliers: on
profiles:
  patient:
    ejectOutliers: yes
  retired:
    ejectOutliers: "False"
