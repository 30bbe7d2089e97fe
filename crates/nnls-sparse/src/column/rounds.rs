//! Shares the tree of a hard column among threads, without letting them change the answer.
//!
//! The tree is explored in rounds. In each, a fixed list of subtrees gets a fixed amount of work
//! against the incumbents that the round began with, and the findings are merged in order.

use std::convert::Infallible;
use std::sync::Mutex;

use nnls_core::{Status, Watch, pass};

use super::problem::Problem;
use super::state::Tools;
use super::tree::{Subtree, Tree};

/// The work for a subtree in one round: about half a millisecond.
const SLICE: usize = 1 << 18;
/// The most subtrees in a round.
const WIDTH: usize = 128;

/// Searches the `levels`, starting from the solved root relaxation in `tools`, whose incumbents get
/// the findings. Returns the nodes visited, and why the search ended early if it did.
pub(super) fn search(
    (problem, tools, tree): (&Problem<'_>, &mut Tools, &mut Tree),
    whole: Subtree,
    node_limit: u64,
    watch: &Watch<'_>,
) -> (u64, Option<Status>) {
    let mut stopped = watch.poll();
    let mut open = tree.explore(
        (problem, tools),
        (&whole, true),
        (if stopped.is_some() { 0 } else { node_limit }, SLICE),
        watch,
    );
    let (mut nodes, is_hard) = (tree.nodes, !open.is_empty());
    let spare: Mutex<Vec<(Option<Tools>, Tree)>> = Mutex::default();
    loop {
        open.retain_mut(|subtree| subtree.node.narrow(tools));
        if open.is_empty() {
            stopped = None;
            break;
        }
        stopped = watch.poll().or((nodes >= node_limit).then_some(Status::NodeLimit));
        if stopped.is_some() {
            break;
        }
        show_gap(tools, &open, watch);
        let width = open.len().min(WIDTH).min(usize::try_from(node_limit - nodes).unwrap_or(WIDTH));
        let (budget, best) = (((node_limit - nodes) / width as u64, SLICE), &tools.best);
        let explore = |(): &mut (), subtree: &Subtree| {
            let (mut slot, mut tree) = pass::lock(&spare).pop().unwrap_or_default();
            let tools = Tools::for_problem(&mut slot, problem);
            tools.best.clone_from(best);
            let budget = if watch.poll().is_some() { (0, 0) } else { budget };
            let found = (
                tree.explore((problem, tools), (subtree, false), budget, watch),
                tree.nodes,
                tools.best.clone(),
            );
            pass::lock(&spare).push((slot, tree));
            Ok::<_, Infallible>(found)
        };
        let Ok(findings) = pass::run(watch, open[..width].iter(), || (), explore);
        let mut left = Vec::new();
        for (subtrees, visited, best) in findings {
            left.extend(subtrees);
            nodes += visited;
            tools.best.merge(&best);
        }
        open.splice(..width, left);
    }
    if is_hard {
        watch.show_gap(None);
    }
    tools.best.prove(|level| unexplored(&open, level));
    (nodes, stopped)
}

/// The least bound of the subtrees that are open at a level.
fn unexplored(open: &[Subtree], level: usize) -> f64 {
    let nodes = open
        .iter()
        .map(|subtree| subtree.node)
        .filter(|node| (node.levels.0..=node.levels.1).contains(&level));
    nodes.map(|node| node.bound).fold(f64::INFINITY, f64::min)
}

fn show_gap(tools: &Tools, open: &[Subtree], watch: &Watch<'_>) {
    let gap = |level| 1.0 - (unexplored(open, level).max(0.0) / tools.best.error(level)).sqrt();
    watch.show_gap(Some((tools.best.lowest..=tools.best.highest()).map(gap).fold(0.0, f64::max)));
}
