BEGIN TRANSACTION;
CREATE TABLE episode_results (
    sid             TEXT NOT NULL,
    eid             TEXT NOT NULL,
    eval_id         TEXT NOT NULL,
    task_name       TEXT,
    episode_id      INTEGER,
    status          TEXT,            -- 'success' | 'fail' | 'error'
    metrics         TEXT,            -- JSON
    steps           INTEGER,
    elapsed_sec     REAL,
    context         TEXT,            -- JSON
    jsonl_path      TEXT,            -- resolved final filename for ``vla-eval merge``
    failure_reason  TEXT,
    failure_detail  TEXT,
    PRIMARY KEY (sid, eid)
);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','b2bf1797-2dbb-465e-973c-60575012391d','b893f486-7464-4329-972c-7f70ff411a00-Shelf','wipe the tray',0,'fail','{"success": false}',1,0.018,'{"name": "wipe the tray", "row": 0, "episode_idx": 0}','episodes/Shelf/task0000_ep0000_fail.jsonl',NULL,NULL);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','1b9cff77-9c5d-474a-95ea-87f07e61783e','b893f486-7464-4329-972c-7f70ff411a00-Shelf','wipe the tray',1,'fail','{"success": false}',1,0.002,'{"name": "wipe the tray", "row": 0, "episode_idx": 1}','episodes/Shelf/task0000_ep0001_fail.jsonl',NULL,NULL);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','74f23462-26e9-4330-b5e0-f28061b19771','b893f486-7464-4329-972c-7f70ff411a00-Shelf','wipe the tray',2,'error','{"success": false}',0,0.0,'{"name": "wipe the tray", "row": 0, "episode_idx": 2}','episodes/Shelf/task0000_ep0002_error.jsonl','exception','RuntimeError: The simulator has crashed.');
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','d4f58d5d-06a9-4985-aee6-40f1980261e1','b893f486-7464-4329-972c-7f70ff411a00-Shelf','wipe the tray',3,'success','{"success": true}',1,0.002,'{"name": "wipe the tray", "row": 0, "episode_idx": 3}','episodes/Shelf/task0000_ep0003_success.jsonl',NULL,NULL);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','8afed95a-7399-4b5b-bf1c-0d9b4ac3389c','b893f486-7464-4329-972c-7f70ff411a00-Shelf','open the box',0,'success','{"success": true}',1,0.002,'{"name": "open the box", "row": 1, "episode_idx": 0}','episodes/Shelf/task0001_ep0000_success.jsonl',NULL,NULL);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','b94887bb-4cce-4e42-b730-ed80ae086066','b893f486-7464-4329-972c-7f70ff411a00-Shelf','open the box',1,'fail','{"success": false}',1,0.002,'{"name": "open the box", "row": 1, "episode_idx": 1}','episodes/Shelf/task0001_ep0001_fail.jsonl',NULL,NULL);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','a8290ae6-924d-41be-be09-a15ec2d7bdda','b893f486-7464-4329-972c-7f70ff411a00-Shelf','open the box',2,'fail','{"success": false}',1,0.002,'{"name": "open the box", "row": 1, "episode_idx": 2}','episodes/Shelf/task0001_ep0002_fail.jsonl',NULL,NULL);
INSERT INTO "episode_results" VALUES('d2c4490f-c3f2-41b1-abc4-dccabefcc992','7e5e273d-69d0-4de5-a8fb-fedeef704da9','b893f486-7464-4329-972c-7f70ff411a00-Shelf','open the box',3,'success','{"success": true}',1,0.002,'{"name": "open the box", "row": 1, "episode_idx": 3}','episodes/Shelf/task0001_ep0003_success.jsonl',NULL,NULL);
CREATE TABLE eval_metadata (
    eval_id    TEXT PRIMARY KEY,
    safe_name  TEXT NOT NULL,
    metadata   TEXT NOT NULL  -- JSON: benchmark, mode, config, harness_version, server_info, metric_keys
);
INSERT INTO "eval_metadata" VALUES('b893f486-7464-4329-972c-7f70ff411a00-Shelf','Shelf','{"benchmark": "Shelf", "mode": "sync", "config": {"benchmark": "support.vla_eval_benchmark:Shelf", "mode": "sync", "name": null, "subname": null, "episodes_per_task": 4, "max_steps": null, "max_tasks": null, "tasks": null, "params": {"seed": 7, "crash": [0, 2]}, "recording": {"record_video": false, "record_step": false}, "hz": 10.0, "throughput_mode": false, "paced": true, "wait_first_action": false}, "metric_keys": {"success": "mean"}, "harness_version": "0.4.0", "server_info": {"harness_version": "0.4.0", "protocol_version": 1, "model_server": "Reacher", "capabilities": {}}}');
CREATE TABLE step_rows (
    sid      TEXT NOT NULL,
    eid      TEXT NOT NULL,
    step_id  INTEGER NOT NULL,
    fields   TEXT NOT NULL,  -- JSON document; multi-writer field-union via json_patch
    PRIMARY KEY (sid, eid, step_id)
);
CREATE INDEX idx_episode_results_eval ON episode_results(eval_id);
COMMIT;
