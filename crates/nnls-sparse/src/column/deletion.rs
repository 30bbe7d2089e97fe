//! arborescent as published: a node is a list of allowed atoms, and a child deletes one of them.
//!
//! Atoms are sorted by their coefficients at the root. A child may delete only atoms after the one
//! that made it, so every subset occurs once.

use nnls_core::{Status, Watch};

use super::problem::Problem;
use super::state::Tools;

/// As [`rounds::search`](super::rounds::search), on one thread.
pub(super) fn search(
    (problem, tools): (&Problem<'_>, &mut Tools),
    (levels, root_bound): ((usize, usize), f64),
    node_limit: u64,
    watch: &Watch<'_>,
) -> (u64, Option<Status>) {
    let (rules, x) = (problem.rules, tools.relaxation.x());
    let size = |atom: usize| {
        x[atom]
            * if rules.is_summed { problem.products[atom] } else { problem.atoms.shares()[atom] }
    };
    let mut order = Vec::from_iter(0..problem.shape().1);
    order.sort_by(|&a, &b| {
        rules.is_always(a).cmp(&rules.is_always(b)).then(size(a).total_cmp(&size(b)))
    });

    // The places of the atoms deleted, each with the bound of the node that it was deleted from.
    let (mut deleted, mut nodes, mut bound) = (Vec::<(usize, f64)>::new(), 0, root_bound);
    let bar = |tools: &Tools| {
        (levels.0..=levels.1).map(|level| tools.best.bar(level)).fold(0.0, f64::max)
    };
    loop {
        if let Some(status) = watch.poll().or((nodes >= node_limit).then_some(Status::NodeLimit)) {
            return (nodes, Some(status));
        }
        nodes += 1;
        bound = tools.relax(problem).map_or(bound, |own| own.max(bound));
        let places = (0..order.len())
            .filter(|place| deleted.binary_search_by_key(place, |entry| entry.0).is_err());
        let allowed = Vec::from_iter(places.map(|place| order[place]));
        if bound < bar(tools)
            && allowed.iter().filter(|&&atom| !rules.is_always(atom)).count() <= levels.1
        {
            tools.offer_relaxed(problem);
            // Where the Gram matrix cannot close the gap, subsets are fitted accurately one by one.
            if bound < bar(tools) {
                tools.support = allowed;
                tools.offer_support(problem);
            }
        }
        let mut next = if bound < bar(tools) {
            deleted.last().map_or(0, |last| last.0 + 1)
        } else {
            order.len()
        };
        tools.save(deleted.len());
        while next == order.len() {
            let Some((place, parent_bound)) = deleted.pop() else {
                tools.best.prove(|_| f64::INFINITY);
                return (nodes, None);
            };
            (next, bound) = (place + 1, parent_bound);
        }
        tools.restore(deleted.len());
        tools.relaxation.exclude(order[next]);
        deleted.push((next, bound));
    }
}
