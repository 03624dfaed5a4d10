"""Running a list of trials: the plan, the queue, workers and servers.

`plan` fixes the trials and the protocol. The `coordinator` takes them from the `queue`, and sends them as `messages`
to a `pool` of processes, on this machine or on a `ray` cluster. Each `worker` plays its trials and reports them, and
the coordinator stores them. Afterwards, `drawing` has the same workers draw videos.
"""
