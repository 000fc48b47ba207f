vsock_peer dial 5000 1
