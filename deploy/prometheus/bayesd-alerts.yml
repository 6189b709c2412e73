groups:
  # What bayesd has diagnosed.
  - name: bayesd-alarms
    rules:
      - alert: BayesdAlarm
        # It has the alarm's own severity, and no delay, as bayesd has applied raise_after.
        # The second line keeps it firing through a failed scrape, which is no news of the asset.
        expr: |
          bayesd_alarm_attention
          or max without (alertname, alertstate) (ALERTS{alertname="BayesdAlarm"}) and on (job, instance) up == 0
        annotations:
          summary: "{{ $labels.alarm }} at {{ $labels.asset }}"
          description: The daemon's page has the reasons. Acknowledge or shelve the alarm to stop this alert.

      - alert: BayesdAlarmsUnlisted
        expr: |
          sum without (alarm, severity) (bayesd_alarms_attention)
          > count without (asset, alarm, severity) (bayesd_alarm_attention)
        labels: {severity: critical}
        annotations:
          summary: More alarms call for attention than the metrics can list
          description: The least severe have no alert of their own. The daemon's page has them all.

      - alert: BayesdAlarmFlood
        expr: bayesd_alarm_flood == 1
        labels: {severity: warning}
        annotations:
          summary: Over ten alarms called for attention within ten minutes
          description: Look for a common cause, and for consequences that suppressed_by could hold back.

      - alert: BayesdAlarmChattering
        expr: bayesd_alarms_chattering > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.alarm }} keeps raising and clearing"
          description: Shelve it, and then lower its clear_at or lengthen its clear_after.

  # bayesd itself.
  - name: bayesd
    rules:
      - alert: BayesdDown
        expr: up{job="bayesd"} == 0 or absent(up{job="bayesd"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: bayesd is not answering, so nothing is being diagnosed
          description: See systemctl status bayesd.

      - alert: BayesdRestarting
        expr: changes(process_start_time_seconds{job="bayesd"}[30m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: bayesd keeps restarting
          description: See journalctl -u bayesd.

      - alert: BayesdDisconnected
        expr: avg_over_time(bayesd_mqtt_connected[5m]) < 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: bayesd is cut off from its broker
          description: The log gives the reason, under "waiting for the broker".

      - alert: BayesdHearsNothing
        expr: rate(bayesd_messages_total[15m]) == 0 and bayesd_mqtt_connected == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: bayesd is connected, but no sensor reaches it
          description: Check the sensors, their topics and the broker's access list.

      - alert: BayesdEventsStuck
        expr: min_over_time(bayesd_outbox_events[5m]) > 0 and bayesd_mqtt_connected == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Alarm events are waiting for a broker that is connected
          description: The broker or the link to it is overloaded.

      - alert: BayesdEventsDropped
        expr: increase(bayesd_events_dropped_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Alarm events were dropped from a full outbox
          description: Each is in the log. The retained alarms are still right.

      - alert: BayesdEventsUnconfirmed
        expr: increase(bayesd_events_unconfirmed_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Alarm events did not come back from the broker
          description: The access list must let bayesd read and write everything under its prefix.

      - alert: BayesdEventsRefused
        expr: increase(bayesd_events_refused_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: The broker disconnected on alarm events
          description: They were altered or set aside. The log names the topics.

      - alert: BayesdSubscriptionRefused
        expr: bayesd_mqtt_subscriptions_refused > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The broker refuses a subscription, so some sensors are not read
          description: The log names the filter. Check the broker's access list.

      - alert: BayesdInstanceConflict
        expr: bayesd_instance_conflict == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Another daemon has this instance name, so this one stays disconnected
          description: Set a different instance in each configuration.

      - alert: BayesdStoreFailing
        expr: bayesd_store_ok == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: bayesd cannot write its state, so a restart would lose it
          description: Look for a full or failing disk.

      - alert: BayesdImpossibleEvidence
        expr: increase(bayesd_impossible_evidence_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The model ruled out an asset's findings
          description: The evidence_conflict event names the findings. Correct the model's zero, or the sensor.

      # BayesdAlarm covers evidence_conflict and sensor_lost too. These two outlast an acknowledgement.
      - alert: BayesdEvidenceConflict
        expr: bayesd_alarms_blocked > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Conflicting findings keep {{ $labels.alarm }} from raising or clearing"
          description: The daemon's page lists the assets with evidence_conflict.

      - alert: BayesdSensorLost
        expr: bayesd_sensors_lost > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The sensor {{ $labels.sensor }}, which an alarm depends on, has no reading"
          description: The sensor_lost or silent event gives the asset and the reason.

      - alert: BayesdStoreSetAside
        # That happens at a start, where increase() has no earlier sample to compare with.
        expr: |
          bayesd_store_set_aside_total > 0 and time() - process_start_time_seconds < 3600
          or increase(bayesd_store_set_aside_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: bayesd set a damaged store aside
          description: Its windows began afresh. Check the disk.

      - alert: BayesdReloadFailed
        expr: bayesd_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The configuration on disk is faulty, and bayesd would not start with it
          description: It is running on the last good one. Run bayesd check.

      - alert: BayesdReconnecting
        expr: increase(bayesd_mqtt_connections_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: bayesd keeps reconnecting
          description: Look for a poor link, or another client with the same client id.

      - alert: BayesdCatchingUp
        expr: bayesd_mqtt_catching_up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: bayesd is still reading a backlog
          description: Its alarms describe the past until it has caught up.

      - alert: BayesdOverloaded
        expr: avg_over_time(bayesd_loop_lag_seconds[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: bayesd is falling behind
          description: The gateway is short of CPU, or its disk is slow.

      - alert: BayesdReadingsLate
        expr: histogram_quantile(0.5, rate(bayesd_message_lag_seconds_bucket[10m])) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most dated readings are over a minute old on arrival
          description: Check the uplinks, and the clocks of the sensors and the gateway.

      - alert: BayesdSensorsStale
        expr: bayesd_sensors_stale > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Some sensors have stopped reporting
          description: Diagnoses rest on less evidence. Each event lists what is missing.

      - alert: BayesdMessagesRejected
        expr: |
          sum without (reason) (rate(bayesd_messages_rejected_total{reason!~"retained|unrouted|unlisted"}[15m]))
          > 0.1 * rate(bayesd_messages_total[15m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: bayesd cannot use over a tenth of its messages
          description: The reason label of bayesd_messages_rejected_total says why.
