//! Gives new indices to the items of a list that are kept, in the order of their first use.

pub struct Renumbering<T> {
    old: Vec<Option<T>>,
    new_indices: Vec<usize>,
    pub kept: Vec<T>,
}

impl<T> Renumbering<T> {
    pub fn of(items: Vec<T>) -> Self {
        let (new_indices, kept) = (vec![0; items.len()], Vec::with_capacity(items.len()));
        Self { old: items.into_iter().map(Some).collect(), new_indices, kept }
    }

    pub fn keep(&mut self, index: usize) -> usize {
        if let Some(item) = self.old[index].take() {
            self.new_indices[index] = self.kept.len();
            self.kept.push(item);
        }
        self.new_indices[index]
    }
}
