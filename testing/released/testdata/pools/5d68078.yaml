# Pools as commit 5d68078 leaves them, with every record, field and reason that it can write.
# Its own code encoded the tags. Never change this file.

- name: tuned
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000001","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: tuned-from-no-monitor
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000002","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: tuned-from-every-field
  provider: amphora
  algorithm: SOURCE_IP
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?algorithm=ROUND_ROBIN&codes=200%2C401&disabled=true&domain=api.example&http=1.1&method=HEAD&path=/livez%3Fverbose&timing=30/20/7/4&type=HTTP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000003","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: tuned-with-fallback
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/fallback?type=TLS-HELLO"
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TLS-HELLO"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000004","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: timings-applied
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/applied?timing=5/4/2/2&timing=2/2/3/2&timing=5/4/10/2"
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000005","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: between-two-monitors
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor.1?90123456789012345678901234567890123456789012345678901234567890123456789"
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check&tag=owner%3Da%26b/%C3%A9&tag=ticket%3D012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/trial?codes=200&path=/readyz&serving=0b9f3c1e-77aa&serving=5d02e6b4-19c3&serving=c41a80d7-e2f5&spare=1&type=HTTPS"
    - "theirs"
  monitor: null
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: on-trial
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/fallback?codes=200&path=/livez&type=HTTPS"
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?codes=200&path=/livez&timing=10/5/3/5&type=HTTPS"
    - "lbhealth/v1/trial?codes=200&path=/readyz&serving=0b9f3c1e-77aa&serving=5d02e6b4-19c3&serving=c41a80d7-e2f5&spare=1&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000007","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: with-a-scout
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000008","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}
    - {"id":"5c007000-0000-4000-8000-000000000001","name":"lbhealth-scout-0b9f3c1e-77aa-4c01-9d11-000000000001","scoutPort":1,"tags":["lbhealth/v1/scout"]}

- name: rejected-TrialFailed
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=2&interruptions=0&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=TrialFailed&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000009","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: opened-TrialFailed
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"disabled":true,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000010","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","tags":["lbhealth/v1/opened?reason=TrialFailed","theirs"],"timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-FailedOpen
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=2&interruptions=0&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=FailedOpen&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000011","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: opened-FailedOpen
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"disabled":true,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000012","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","tags":["lbhealth/v1/opened?reason=FailedOpen","theirs"],"timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-ReadyMemberFailing
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=2&interruptions=0&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=ReadyMemberFailing&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000013","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: opened-ReadyMemberFailing
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"disabled":true,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000014","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","tags":["lbhealth/v1/opened?reason=ReadyMemberFailing","theirs"],"timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-AnonymousDenied
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=2&interruptions=0&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=AnonymousDenied&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000015","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: opened-AnonymousDenied
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"disabled":true,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000016","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","tags":["lbhealth/v1/opened?reason=AnonymousDenied","theirs"],"timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-TooFewMembers
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=2&interruptions=0&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=TooFewMembers&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000017","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: opened-TooFewMembers
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"disabled":true,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000018","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","tags":["lbhealth/v1/opened?reason=TooFewMembers","theirs"],"timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-ProviderLacksHTTPS
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=2&interruptions=0&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=ProviderLacksHTTPS&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000019","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-SwapInterrupted
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=0&interruptions=3&monitor=de1e7ed0-0000-4000-8000-000000000000&path=/readyz&reason=SwapInterrupted&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000020","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: opened-SwapInterrupted
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"disabled":true,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000021","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","tags":["lbhealth/v1/opened?reason=SwapInterrupted","theirs"],"timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-with-retry
  provider: amphora
  algorithm: ROUND_ROBIN
  atRest: true
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/rejected?codes=200&failures=1&interruptions=0&path=/readyz&reason=TrialFailed&retry=a7937b64&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000022","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: rejected-and-not-yet-deleted
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "lbhealth/v1/rejected?codes=200&failures=1&interruptions=0&monitor=7e57a11c-0000-4000-8000-000000000023&path=/readyz&reason=FailedOpen&type=HTTPS&until=29990304T120000Z"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000023","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: member-drained
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000024","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"backup":true,"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0","tags":["lbhealth/v1/drained","theirs"]}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: ovn-member-drained
  provider: ovn
  algorithm: SOURCE_IP_PORT
  tags:
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000025","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"disabled":true,"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0","tags":["lbhealth/v1/drained"]}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: member-set-aside
  provider: amphora
  algorithm: ROUND_ROBIN
  tags:
    - "lbhealth/v1/monitor?from=f1a5c0de-0000-4000-8000-000000000000&name=check"
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/passed?codes=200&member=0b9f3c1e-77aa&member=5d02e6b4-19c3&member=c41a80d7-e2f5&path=/readyz&type=HTTPS"
    - "theirs"
  monitor: {"delay":5,"expectedCodes":"200","id":"7e57a11c-0000-4000-8000-000000000026","maxRetries":2,"maxRetriesDown":2,"name":"check","path":"/readyz","timeout":4,"type":"HTTPS"}
  members:
    - {"backup":true,"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0","tags":["lbhealth/v1/set-aside","theirs"]}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: ovn-member-set-aside
  provider: ovn
  algorithm: SOURCE_IP_PORT
  tags:
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000027","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"disabled":true,"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0","tags":["lbhealth/v1/set-aside"]}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: ovn-member-returning
  provider: ovn
  algorithm: SOURCE_IP_PORT
  tags:
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000028","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0","tags":["lbhealth/v1/returning"]}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}

- name: ovn-resent
  provider: ovn
  algorithm: SOURCE_IP_PORT
  atRest: true
  tags:
    - "lbhealth/v1/original?timing=10/5/3/5&type=TCP"
    - "lbhealth/v1/resent?timing=5/4/2/2"
    - "theirs"
  monitor: {"delay":5,"id":"7e57a11c-0000-4000-8000-000000000029","maxRetries":2,"maxRetriesDown":2,"name":"check","timeout":4,"type":"TCP"}
  members:
    - {"id":"0b9f3c1e-77aa-4c01-9d11-000000000001","name":"node-0"}
    - {"id":"5d02e6b4-19c3-4c01-9d11-000000000002","name":"node-1"}
    - {"id":"c41a80d7-e2f5-4c01-9d11-000000000003","name":"node-2"}
