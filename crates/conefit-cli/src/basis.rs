//! Components as pictures: one file for each, and a sheet with them all.

use conefit::Columns;
use conefit::io::{self, Dataset, Image, Order};

use crate::Failure;
use crate::folder::{self, Draft};

/// On the sheet, small pictures are magnified to about this many pixels a side.
const SIDE: usize = 80;
/// The transparent pixels between them.
const GAP: usize = 4;

/// Draws the `components`, whose features fill `image`. Each has a colour scale of its own.
pub(crate) fn draw(
    draft: &mut Draft<'_>,
    components: &Dataset,
    image: Image,
) -> Result<(), Failure> {
    let (w, count) = (components.to_matrix::<f64>(), components.shape().1);
    let zoom = (SIDE / image.height.max(image.width)).max(1);
    let (height, width) = (image.height * zoom + GAP, image.width * zoom + GAP);
    let across = (count - 1).isqrt() + 1;
    let sheet = Image {
        height: count.div_ceil(across) * height - GAP,
        width: across * width - GAP,
        order: Order::C,
    };
    let mut pixels = vec![f32::NAN; sheet.height * sheet.width];
    for k in 0..count {
        let values = w.col_as_slice(k);
        io::write_map(
            &draft.add(&folder::basis_name(k, count)),
            &picture(values.to_vec(), image)?,
            0,
        )?;
        let top = values.iter().fold(f64::MIN_POSITIVE, |top, value| top.max(value.abs()));
        for (row, column) in
            (0..height - GAP).flat_map(|row| (0..width - GAP).map(move |column| (row, column)))
        {
            let value = values[image.sample(row / zoom, column / zoom)] / top;
            pixels[sheet.sample(k / across * height + row, k % across * width + column)] =
                value as f32;
        }
    }
    io::write_map(&draft.add(folder::BASIS_SHEET), &picture(pixels, sheet)?, 0)?;
    Ok(())
}

pub(crate) fn picture<T>(values: Vec<T>, image: Image) -> Result<Dataset, io::Error>
where
    io::Values: From<Vec<T>>,
{
    Dataset::new(values, &[image.height, image.width, 1], image.order)
}
