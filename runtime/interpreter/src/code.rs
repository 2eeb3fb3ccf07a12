//! Turns an entry into a list of steps with jumps, so that a tile block can be paused at any step.

use rustc_hash::FxHashMap;
use tilewright_ir::ops::{Entry, For, If, While};
use tilewright_ir::{Block, Kind, Loc, Op, Order, Result, Value, require};

use crate::ops::{self, Combination, Meaning, counting};

/// A tile block keeps every value until it ends, at 8 bytes for each element.
const MOST_ELEMENTS: usize = 1 << 28;

/// Where a tile block keeps one value.
pub type Slot = usize;

/// The number of a step among all, those of combiners included.
pub type Site = usize;

pub enum Action {
    Compute(Meaning),
    /// Copies each input to the matching output, all at once.
    Move,
    Jump(usize),
    /// Jumps if the input is false.
    JumpUnless(usize),
    Combine(Combination, Combiner),
}

pub struct Step {
    pub action: Action,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    pub loc: Loc,
    pub site: Site,
}

/// The region of a reduction or scan.
pub struct Combiner {
    pub steps: Vec<Step>,
    pub arguments: Vec<Slot>,
    pub yielded: Vec<Slot>,
    pub has_branches: bool,
}

pub struct Code {
    pub steps: Vec<Step>,
    /// The entry's parameters have the first slots.
    pub slot_count: usize,
    /// Whether a tile block may be waiting for another.
    pub synchronises: bool,
    /// The op of each site.
    pub sites: Vec<Op>,
}

impl Code {
    pub fn of(entry: Entry) -> Result<Self> {
        let elements: usize = entry.walk().into_iter().flat_map(Op::results).map(|value| value.ty().size()).sum();
        require!(
            elements <= MOST_ELEMENTS,
            entry,
            "the kernel's values have {elements} elements, past the interpreter's limit of {MOST_ELEMENTS}"
        );
        let mut writer = Writer::default();
        writer.slots(&entry.body().arguments());
        writer.block(entry.body())?;
        let synchronises = entry.walk().into_iter().any(|op| op.kind().is_access() && op.memory_order() != Order::Weak);
        Ok(Self { steps: writer.steps, slot_count: writer.slot_count, synchronises, sites: writer.sites })
    }
}

#[derive(Default)]
struct Writer {
    steps: Vec<Step>,
    slot_of: FxHashMap<Value, Slot>,
    slot_count: usize,
    sites: Vec<Op>,
}

impl Writer {
    fn new_slot(&mut self) -> Slot {
        self.slot_count += 1;
        self.slot_count - 1
    }

    fn slot(&mut self, value: Value) -> Slot {
        let slot = self.slot_of.get(&value).copied().unwrap_or_else(|| self.new_slot());
        self.slot_of.insert(value, slot);
        slot
    }

    fn slots(&mut self, values: &[Value]) -> Vec<Slot> {
        values.iter().map(|&value| self.slot(value)).collect()
    }

    fn push(&mut self, op: Op, action: Action, inputs: Vec<Slot>, outputs: Vec<Slot>) {
        self.steps.push(Step { action, inputs, outputs, loc: op.loc(), site: self.sites.len() });
        self.sites.push(op);
    }

    fn push_on_values(&mut self, op: Op, action: Action, inputs: &[Value], outputs: &[Value]) {
        let (inputs, outputs) = (self.slots(inputs), self.slots(outputs));
        self.push(op, action, inputs, outputs);
    }

    /// The steps that `write` adds run only if the condition holds.
    fn when(&mut self, op: Op, condition: Slot, write: impl FnOnce(&mut Self) -> Result) -> Result {
        let guard = self.steps.len();
        self.push(op, Action::JumpUnless(guard), vec![condition], Vec::new());
        write(self)?;
        self.steps[guard].action = Action::JumpUnless(self.steps.len());
        Ok(())
    }

    /// Writes all but the terminator.
    fn block(&mut self, block: Block) -> Result {
        block.ops().into_iter().filter(|&op| op != block.terminator()).try_for_each(|op| self.op(op))
    }

    fn block_into(&mut self, block: Block, receivers: &[Value]) -> Result {
        self.block(block)?;
        self.push_on_values(block.terminator(), Action::Move, &block.terminator().operands(), receivers);
        Ok(())
    }

    fn op(&mut self, op: Op) -> Result {
        let action = match op.kind() {
            Kind::If => return self.branch(If(op)),
            Kind::For => return self.counted_loop(For(op)),
            Kind::While => return self.while_loop(While(op)),
            Kind::Reduce | Kind::Scan => Action::Combine(Combination::of(op), self.combiner(op.body())?),
            _ => Action::Compute(ops::meaning(op)?),
        };
        self.push_on_values(op, action, &op.operands(), &op.results());
        Ok(())
    }

    fn branch(&mut self, op: If) -> Result {
        let condition = self.slot(op.condition());
        self.when(*op, condition, |writer| {
            writer.block_into(op.body(), &op.results())?;
            writer.push_on_values(*op, Action::Jump(0), &[], &[]);
            Ok(())
        })?;
        let exit = self.steps.len() - 1;
        op.otherwise().map_or(Ok(()), |block| self.block_into(block, &op.results()))?;
        self.steps[exit].action = Action::Jump(self.steps.len());
        Ok(())
    }

    fn counted_loop(&mut self, op: For) -> Result {
        let (counter, continues) = (self.slot(op.counter()), self.new_slot());
        let bounds = |writer: &mut Self, first| writer.slots(&[first, op.upper(), op.step()]);
        self.push_on_values(*op, Action::Move, &op.inits(), &op.carried());
        let inputs = bounds(self, op.lower());
        self.push(*op, Action::Compute(counting(op, 0)), inputs, vec![counter, continues]);
        let top = self.steps.len();
        self.when(*op, continues, |writer| {
            writer.block_into(op.body(), &op.carried())?;
            let inputs = bounds(writer, op.counter());
            writer.push(*op, Action::Compute(counting(op, 1)), inputs, vec![counter, continues]);
            writer.push_on_values(*op, Action::Jump(top), &[], &[]);
            Ok(())
        })?;
        self.push_on_values(*op, Action::Move, &op.carried(), &op.results());
        Ok(())
    }

    fn while_loop(&mut self, op: While) -> Result {
        self.push_on_values(*op, Action::Move, &op.inits(), &op.before().arguments());
        let top = self.steps.len();
        self.block(op.before())?;
        let continues = self.slot(op.test().condition());
        self.when(*op, continues, |writer| {
            writer.push_on_values(*op, Action::Move, &op.test().values(), &op.after().arguments());
            writer.block_into(op.after(), &op.before().arguments())?;
            writer.push_on_values(*op, Action::Jump(top), &[], &[]);
            Ok(())
        })?;
        self.push_on_values(*op, Action::Move, &op.test().values(), &op.results());
        Ok(())
    }

    fn combiner(&mut self, block: Block) -> Result<Combiner> {
        let outer = std::mem::take(&mut self.steps);
        self.block(block)?;
        let steps = std::mem::replace(&mut self.steps, outer);
        let (arguments, yielded) = (self.slots(&block.arguments()), self.slots(&block.terminator().operands()));
        let has_branches = steps.iter().any(|step| matches!(step.action, Action::JumpUnless(_)));
        Ok(Combiner { steps, arguments, yielded, has_branches })
    }
}
