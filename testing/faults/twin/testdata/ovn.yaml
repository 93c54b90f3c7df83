version: 1
providers:
  ovn: {ejectOutliers: true, drain: true}
