// Lets later dispatches see what the host has written to the control block.
// uses: control

@compute @workgroup_size(SLOTS)
fn refresh(@builtin(local_invocation_index) slot: u32) {
    refresh_gates(slot);
}
