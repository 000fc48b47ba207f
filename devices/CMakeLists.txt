vmm_library(devices
	serial.c state.c throttle.c virtio.c virtio_balloon.c virtio_mmio.c virtio_net.c virtio_rng.c
	virtqueue.c blk/disk.c blk/virtio_blk.c
	vsock/virtio_vsock.c vsock/vsock_connection.c)
target_link_libraries(devices PUBLIC base io layer)
