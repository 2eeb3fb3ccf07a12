//! `sched.roles`: sends each warp to the code of its role.
//!
//! The plan lists the roles in the order of their warps. The compute role comes first, so that a thread's number within
//! that role is its number in the CTA. `setmaxnreg` acts on whole warpgroups, so neighbouring roles with the same
//! number of registers form a group that runs it together. Eight compute warps, a load warp and three idle ones become:
//!
//! ```text
//! if warp >= 8:
//!     setmaxnreg.dec 40
//!     if warp == 8: the load role
//! else:
//!     setmaxnreg.inc 232
//!     the compute role
//! ```

use std::cmp::Ordering;

use tilewright_ir::IntPredicate::{Eq, Uge, Ult};
use tilewright_ir::ods::nvvm;
use tilewright_ir::ops::Roles;
use tilewright_ir::plan::{Role, Task};
use tilewright_ir::{Attr, Value};
use tilewright_ir::{Kind, Op};

use crate::analysis::scheduled::is_in_load_role;
use crate::hardware::copy::channel;
use crate::hardware::copy::tma::start_up;
use crate::hardware::matrix::tcgen05::mma_warp;
use crate::thread::Thread;

pub fn roles(t: &Thread, op: Roles) {
    start_up::set_up(t, op, mma_warp::init_mbarriers);
    let share_a_group =
        |before: &Role, after: &Role| before.task != Task::Compute && before.registers == after.registers;
    let groups: Vec<_> = t.plan.roles.chunk_by(share_a_group).collect();
    choose_group(t, op, &groups);
}

/// The last group's code comes first, so a cold instruction cache reaches the load warp's before the compute warps'.
fn choose_group(t: &Thread, op: Roles, groups: &[&[Role]]) {
    let (last, earlier) = groups.split_last().expect("a plan has a role");
    if earlier.is_empty() {
        return run_group(t, op, last);
    }
    let first_warp = t.i32(t.plan.first_warp(last[0].task) as i64);
    t.branch(t.compare(Uge, t.warp(), first_warp), |is_in_last| {
        if is_in_last {
            run_group(t, op, last);
        } else {
            choose_group(t, op, earlier);
        }
        Vec::new()
    });
}

fn run_group(t: &Thread, op: Roles, group: &[Role]) {
    set_registers(t, group[0].registers);
    if let [only] = *group {
        return run_role(t, op, only.task);
    }
    for &role in group {
        t.when(has_role(t, role), || run_role(t, op, role.task));
    }
}

/// An idle role has no body.
fn run_role(t: &Thread, op: Roles, task: Task) {
    start_up::around_role(t, task, || {
        if let Some(body) = op.body_of(task) {
            t.ops(body);
        }
    });
}

/// Whether this warp is one of the role's.
fn has_role(t: &Thread, role: Role) -> Value {
    let first_warp = t.i32(t.plan.first_warp(role.task) as i64);
    if role.warps == 1 {
        return t.compare(Eq, t.warp(), first_warp);
    }
    t.compare(Ult, t.sub(t.warp(), first_warp), t.i32(role.warps as i64))
}

/// `setmaxnreg`: goes from the registers at launch to this many for each thread.
fn set_registers(t: &Thread, count: usize) {
    let action = match count.cmp(&t.plan.registers) {
        Ordering::Less => "#nvvm<action decrease>",
        Ordering::Equal => return,
        Ordering::Greater => "#nvvm<action increase>",
    };
    let set = t
        .start(nvvm::SetMaxRegisterOperation::builder)
        .reg_count(Attr::integer(t.int(32), count as i64).into())
        .action(t.ctx().parse_attribute(action).into());
    t.upstream(set.build()).done();
}

/// `sched.send` and `sched.receive`. A channel's mbarriers are part of the set-up, which the load warp awaits late.
pub fn use_channel(t: &Thread, op: Op) {
    if is_in_load_role(op) {
        start_up::await_before(t, &[op]);
    }
    if op.kind() == Kind::Send { channel::send(t, op) } else { channel::receive(t, op) }
}
