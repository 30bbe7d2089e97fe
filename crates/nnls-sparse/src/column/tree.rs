//! Branch and bound on whether an atom is in the support or out of it, depth first.
//!
//! NNLS on the atoms that are not out bounds a node. An atom that goes in changes no bound, but
//! uses up a place; with two places left, a [`Closure`] ends the branch.

use nnls_core::Watch;

use super::closure::{self, Closure};
use super::problem::Problem;
use super::state::Tools;

/// Up to this many atoms that do not count are branched on first, so that a [`Closure`] can be used.
/// Each doubles the tree, so more stay in the relaxation instead.
const FEW_ALWAYS: usize = 4;

/// The supports that follow from some decisions, at some levels.
#[derive(Clone, Debug)]
pub(super) struct Subtree {
    decisions: Vec<Decision>,
    pub node: Node,
}

#[derive(Clone, Copy, Debug)]
struct Decision {
    atom: u16,
    is_in: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    /// The first and last level that may still improve here.
    pub levels: (usize, usize),
    pub bound: f64,
}

/// A node whose "in" child is being explored, and whose "out" child is to come.
struct Frame {
    node: Node,
    atom: usize,
    decisions: usize,
    /// Whether the relaxation has changed since, and was saved first.
    is_saved: bool,
    is_solved: bool,
}

#[derive(Default)]
pub(super) struct Tree {
    closure: Closure,
    decisions: Vec<Decision>,
    frames: Vec<Frame>,
    /// Whether each atom is still undecided.
    open: Vec<bool>,
    is_solved: bool,
    /// Nodes visited, and work done in about the time of a vector's scan.
    pub nodes: u64,
    work: usize,
}

enum Verdict {
    Done,
    Branch(usize),
    Stopped,
}

impl Subtree {
    pub fn whole(levels: (usize, usize), bound: f64) -> Self {
        Self { decisions: Vec::new(), node: Node { levels, bound } }
    }
}

impl Tree {
    /// Explores `subtree` until it is done or has taken this many nodes or this much work. Returns
    /// what is left of it, deepest first. `is_warm` says that the relaxation is that of its root.
    pub fn explore(
        &mut self,
        (problem, tools): (&Problem<'_>, &mut Tools),
        (subtree, is_warm): (&Subtree, bool),
        (most_nodes, most_work): (u64, usize),
        watch: &Watch<'_>,
    ) -> Vec<Subtree> {
        self.enter(problem, tools, subtree, is_warm);
        let mut node = subtree.node;
        while self.nodes < most_nodes && self.work < most_work {
            if self.nodes % 8 == 7 && watch.poll().is_some() {
                break;
            }
            self.nodes += 1;
            match self.examine(problem, tools, &mut node, watch) {
                Verdict::Stopped => break,
                Verdict::Branch(atom) => {
                    let (decisions, is_solved) = (self.decisions.len(), self.is_solved);
                    self.frames.push(Frame { node, atom, decisions, is_saved: false, is_solved });
                    if self.take(problem, tools, atom, node) {
                        continue;
                    }
                }
                Verdict::Done => {}
            }
            let Some(frame) = self.frames.pop() else { return Vec::new() };
            node = frame.node;
            self.undo(tools, &frame);
            self.leave_out(tools, frame.atom);
        }
        let out_children = self.frames.iter().rev().map(|frame| {
            let out = Decision { atom: frame.atom as u16, is_in: false };
            Subtree {
                decisions: [&self.decisions[..frame.decisions], &[out]].concat(),
                node: frame.node,
            }
        });
        std::iter::once(Subtree { decisions: self.decisions.clone(), node })
            .chain(out_children)
            .collect()
    }

    fn enter(
        &mut self,
        problem: &Problem<'_>,
        tools: &mut Tools,
        subtree: &Subtree,
        is_warm: bool,
    ) {
        (self.nodes, self.work, self.is_solved) = (0, 0, false);
        self.frames.clear();
        self.decisions.clone_from(&subtree.decisions);
        self.open.clear();
        self.open.extend(problem.diagonal[..problem.shape().1].iter().map(|&norm| norm > 0.0));
        tools.projection.steps.clear();
        if !is_warm {
            tools.reset(problem, true);
        }
        for &Decision { atom, is_in } in &subtree.decisions {
            self.open[usize::from(atom)] = false;
            if is_in {
                tools.projection.push(problem, tools.projection.step(problem, atom.into()));
            } else {
                tools.relaxation.exclude(atom.into());
            }
        }
    }

    /// Bounds a node, closes the levels that are within reach, and says what to do with the rest.
    fn examine(
        &mut self,
        problem: &Problem<'_>,
        tools: &mut Tools,
        node: &mut Node,
        watch: &Watch<'_>,
    ) -> Verdict {
        let rules = problem.rules;
        if !node.narrow(tools) {
            return Verdict::Done;
        }
        if !self.is_solved {
            self.protect(tools);
            node.bound = tools.relax(problem).map_or(node.bound, |bound| bound.max(node.bound));
            let size = tools.offer_relaxed(problem);
            (self.is_solved, self.work) =
                (true, self.work + 100 + size * (size + self.open.len()) / 8);
        }
        let taken =
            tools.projection.steps.iter().filter(|step| !rules.is_always(step.atom)).count();
        while node.narrow(tools) {
            let level = node.levels.0;
            if let Some(atom) = rules.always().find(|&atom| self.open[atom]) {
                let is_crowd = rules.always().filter(|&atom| self.open[atom]).count() > FEW_ALWAYS;
                if !is_crowd || level <= taken && !self.close_by_nnls(problem, tools, level) {
                    return Verdict::Branch(atom);
                } else if level > taken {
                    return Verdict::Branch(self.largest(problem, tools).unwrap_or(atom));
                }
            } else if level > taken + 2 {
                return self.largest(problem, tools).map_or(Verdict::Done, Verdict::Branch);
            } else if level > taken {
                self.closure.list_needed(problem, tools, &self.open, tools.best.bar(level));
                let Some(work) = self.closure.close(
                    problem,
                    tools,
                    &self.open,
                    (level, level == taken + 2),
                    watch,
                ) else {
                    return Verdict::Stopped;
                };
                self.work += work;
            }
            node.levels.0 += 1;
        }
        Verdict::Done
    }

    /// With every place taken, solves NNLS on the atoms that are in or do not count. False if that
    /// leaves a gap, as it does when they clash in a group.
    fn close_by_nnls(&mut self, problem: &Problem<'_>, tools: &mut Tools, level: usize) -> bool {
        tools.save(self.frames.len());
        tools.relaxation.reset(problem.products, problem.energy, false);
        let always = problem.rules.always().filter(|&atom| self.open[atom]);
        always
            .chain(tools.projection.steps.iter().map(|step| step.atom))
            .for_each(|atom| tools.relaxation.allow(atom));
        let bound = tools.relax(problem);
        self.work += 20 * tools.offer_relaxed(problem).pow(2);
        tools.restore(self.frames.len());
        bound.unwrap_or(0.0).max(0.0) >= tools.best.bar(level)
    }

    /// The open counted atom with the largest coefficient, or else the one nearest to entering.
    fn largest(&self, problem: &Problem<'_>, tools: &Tools) -> Option<usize> {
        let (x, slopes) = (tools.relaxation.x(), tools.relaxation.slopes());
        let is_candidate = |&atom: &usize| self.open[atom] && !problem.rules.is_always(atom);
        let used = tools.relaxation.support().filter(is_candidate);
        let unused = || {
            (0..self.open.len())
                .filter(is_candidate)
                .min_by(|&a, &b| slopes[a].total_cmp(&slopes[b]))
        };
        used.max_by(|&a, &b| x[a].total_cmp(&x[b])).or_else(unused)
    }

    /// Puts an atom in. False if no support with it can be better than those without.
    fn take(&mut self, problem: &Problem<'_>, tools: &mut Tools, atom: usize, node: Node) -> bool {
        let step = tools.projection.step(problem, atom);
        if !closure::is_worthwhile(problem, tools, step, tools.best.bar(node.levels.1)) {
            return false;
        }
        closure::try_step(problem, tools, step, tools.best.bar(node.levels.0));
        tools.projection.push(problem, step);
        self.open[atom] = false;
        self.decisions.push(Decision { atom: atom as u16, is_in: true });
        for rival in problem.rules.rivals(atom) {
            if self.open[rival] {
                self.leave_out(tools, rival);
            }
        }
        true
    }

    fn leave_out(&mut self, tools: &mut Tools, atom: usize) {
        self.protect(tools);
        self.open[atom] = false;
        self.decisions.push(Decision { atom: atom as u16, is_in: false });
        self.is_solved &= !tools.relaxation.exclude(atom);
    }

    /// Saves the relaxation for the frames that still rely on it, before it changes.
    fn protect(&mut self, tools: &mut Tools) {
        for (slot, frame) in
            self.frames.iter_mut().enumerate().rev().take_while(|entry| !entry.1.is_saved)
        {
            tools.save(slot);
            frame.is_saved = true;
        }
    }

    fn undo(&mut self, tools: &mut Tools, frame: &Frame) {
        for Decision { atom, is_in } in self.decisions.drain(frame.decisions..) {
            self.open[usize::from(atom)] = true;
            tools.projection.steps.truncate(tools.projection.steps.len() - usize::from(is_in));
        }
        if frame.is_saved {
            tools.restore(self.frames.len());
        }
        self.is_solved = frame.is_solved;
    }
}

impl Node {
    /// Drops the levels at both ends that the bound rules out, and says whether any are left.
    pub fn narrow(&mut self, tools: &Tools) -> bool {
        let is_open = |level: &usize| self.bound < tools.best.bar(*level);
        let levels = self.levels.0..=self.levels.1;
        levels
            .clone()
            .find(is_open)
            .zip(levels.rev().find(is_open))
            .map(|open| self.levels = open)
            .is_some()
    }
}
