vmm_library(supervisor
	clients/clients.c doctor.c guest/console.c guest/disks.c guest/guest.c guest/host.c
	guest/idle.c guest/inputs.c guest/lost_writes.c guest/monitor.c guest/plan.c guest/quota.c
	guest/tap.c guest/usage.c guest/vsock.c job/copies.c job/evidence.c job/job.c
	job/job_interrupt.c lifecycle.c log/audit_log.c log/events.c log/sinks.c loop.c
	make_volume.c network/advice.c network/egress.c network/flows.c network/gateway.c
	network/hints.c network/ingress.c network/journal.c network/lookups.c network/names.c
	network/network.c network/network_options.c network/peers.c network/ports.c network/proxy.c
	network/terms.c network/trust.c network/variables.c network/withheld.c options/clone.c
	options/moved_root.c options/origin.c options/settings.c record/directory.c
	record/record_writer.c removal.c requests/dispatch.c requests/task_requests.c save/freeze.c
	save/ledger.c save/saving.c save/saving_begin.c save/saving_end.c sleep.c tasks/agent.c
	tasks/backlog.c tasks/cloning.c tasks/command.c tasks/task.c tasks/tasks.c
	tasks/time_sync.c tasks/transcript.c update.c)
target_include_directories(supervisor
	PUBLIC clients guest job log network options record requests save tasks)
target_link_libraries(supervisor
	PUBLIC audit boot jail layer parcel policy store wire PkgConfig::jansson)

vmm_helper(vmm-supervisor main.c)
target_link_libraries(vmm-supervisor PRIVATE supervisor)
vmm_start_quickly(vmm-supervisor)

vmm_helper(vmm-resolve network/resolver.c)
target_link_libraries(vmm-resolve PRIVATE policy protocol)
