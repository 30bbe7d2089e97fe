//! Tells an axis from measurements and identifiers by how its numbers follow each other.

pub(crate) fn are_distinct(numbers: &[f64]) -> bool {
    sorted(numbers).windows(2).all(|pair| pair[0] < pair[1])
}

/// Whether the numbers are 0, 1, 2, ... or 1, 2, 3, ...
pub(crate) fn counts(line: &[f64]) -> bool {
    [0, 1].iter().any(|from| line.iter().enumerate().all(|(at, &it)| it == (from + at) as f64))
}

pub(crate) fn sorted(numbers: &[f64]) -> Vec<f64> {
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub(crate) fn are_whole(line: &[f64]) -> bool {
    line.iter().all(|it| it.fract() == 0.0 && *it >= 0.0)
}

/// Whether ordered numbers that nothing calls an axis are spaced like sorted identifiers: whole,
/// and with steps of all sizes.
pub(crate) fn looks_like_identifiers(line: &[f64]) -> bool {
    // The few bands of a multispectral camera are as uneven.
    let is_camera = line.len() < 16 && line.iter().all(|nm| (300.0..=2600.0).contains(nm));
    if line.len() < 3 || is_camera || !are_whole(line) {
        return false;
    }
    let sizes = sorted(&steps(line).map(f64::abs).collect::<Vec<_>>());
    let median = sizes[sizes.len() / 2];
    let is_odd = |size: &&f64| **size <= median / 2.0 || **size >= median * 2.0;
    10 * sizes.iter().filter(is_odd).count() > sizes.len()
}

/// Whether the numbers rise or fall. One step in 25 may go back, as wavelengths do where two
/// detectors overlap.
pub(crate) fn is_ordered(line: &[f64]) -> bool {
    let all = line.len().saturating_sub(1);
    let (rising, falling) =
        (steps(line).filter(|&it| it > 0.0), steps(line).filter(|&it| it < 0.0));
    all > 0 && all - rising.count().max(falling.count()) <= all / 25
}

/// Whether the first row or column of a table is regular enough, beside the `next`, that taking it
/// for data would be a guess.
pub(crate) fn looks_like_an_axis(line: &[f64], next: &[f64]) -> bool {
    // Eight random numbers are in order once in 20,000 times.
    const LONG: usize = 8;
    if line.len() < 3 || !is_ordered(line) {
        return false;
    }
    let least = line.iter().fold(f64::INFINITY, |least, &it| least.min(it));
    let largest_next = next.iter().fold(0.0, |largest: f64, it| largest.max(it.abs()));
    if least >= 100.0 && least > 10.0 * largest_next {
        return true;
    }
    if is_even(line) {
        let is_short_count =
            line.len() < 5 && line.iter().all(|it| it.fract() == 0.0 && *it < 100.0);
        let is_grid = is_even(next) && is_even_step(line[1] - line[0], next[1] - next[0]);
        let is_pandas_index =
            line[0] == 0.0 && counts(line) && next.iter().any(|it| it.fract() > 0.0);
        return is_pandas_index || (!is_short_count && !is_grid);
    }
    // Unlike a decay or a peak's flank, an axis keeps most of its steps near one size.
    let mut sizes: Vec<_> = steps(line).map(f64::abs).collect();
    let middle = sizes.len() / 2;
    let median = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
    let near = sizes.iter().filter(|&&size| (median / 8.0..=median * 8.0).contains(&size)).count();
    line.len() >= LONG && 5 * near >= 4 * sizes.len()
}

fn is_even(line: &[f64]) -> bool {
    steps(line).all(|step| is_even_step(step, line[1] - line[0]))
}

fn is_even_step(step: f64, other: f64) -> bool {
    (step - other).abs() <= 1e-6 * other.abs()
}

fn steps(line: &[f64]) -> impl Iterator<Item = f64> {
    line.windows(2).map(|pair| pair[1] - pair[0])
}
