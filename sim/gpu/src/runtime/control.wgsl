// What the device decides for itself: how large later dispatches are, and whether they run at all.

const SLOTS: u32 = 256u;

struct Control {
    halted: u32,
    converged: u32,
    sizes: array<vec4u, SLOTS>,
}

@group(0) @binding(100) var<storage, read_write> control: Control;
// The arguments of indirect dispatches, a row for each gate.
@group(0) @binding(121) var<storage, read_write> launches: array<vec4u>;

// Lets later dispatches see the control block. A deciding kernel has a lane for each slot, and ends with this.
fn refresh_gates(slot: u32) {
    storageBarrier();
    let running: vec4u = select(control.sizes[slot], vec4u(0u), control.halted != 0u);
    launches[slot] = running;
    launches[SLOTS + slot] = select(running, vec4u(0u), control.converged != 0u);
}

// No gate stops a deciding kernel, so this lane alone decides, and only while the work goes on.
fn decides(lane: u32) -> bool {
    return lane == 0u && control.halted == 0u;
}
