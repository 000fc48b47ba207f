vmm_library(supervisor
	agent.c backlog.c clients.c cloning.c command.c console.c copies.c directory.c disks.c doctor.c
	events.c evidence.c format.c freeze.c guest.c host.c idle.c inputs.c job.c ledger.c lifecycle.c
	lifecycle_erase.c lifecycle_record.c audit_log.c lost_writes.c monitor.c offspring.c orders.c orders_task.c
	job_interrupt.c moved_root.c origin.c plan.c
	quota.c sandbox.c saving.c saving_begin.c saving_end.c settings.c sinks.c sleep.c tap.c task.c
	tasks.c time_sync.c transcript.c update.c usage.c vsock.c
	network/advice.c network/egress.c network/flows.c network/gateway.c network/hints.c
	network/ingress.c network/journal.c network/lookups.c network/names.c network/network.c
	network/options.c network/peers.c network/ports.c network/proxy.c network/terms.c
	network/trust.c network/variables.c network/withheld.c)
target_link_libraries(supervisor
	PUBLIC audit boot jail layer parcel policy store wire PkgConfig::jansson)

vmm_helper(vmm-supervisor main.c)
target_link_libraries(vmm-supervisor PRIVATE supervisor)
vmm_start_quickly(vmm-supervisor)

vmm_helper(vmm-resolve network/resolver.c)
target_link_libraries(vmm-resolve PRIVATE policy protocol)
