//! A directed graph whose nodes are numbers, and walks over it that need no recursion.

pub struct Adjacency {
    /// Where each node's successors start in `successors`. One more entry marks the end.
    starts: Vec<u32>,
    successors: Vec<u32>,
}

impl Adjacency {
    /// Each edge is `[from, to]`.
    pub fn new(nodes: usize, edges: impl Iterator<Item = [u32; 2]> + Clone) -> Self {
        let mut starts = vec![0; nodes + 1];
        for [from, _] in edges.clone() {
            starts[from as usize + 1] += 1;
        }
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let (mut next, mut successors) = (starts.clone(), vec![0; starts[nodes] as usize]);
        for [from, to] in edges {
            successors[next[from as usize] as usize] = to;
            next[from as usize] += 1;
        }
        Self { starts, successors }
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn successors(&self, node: u32) -> &[u32] {
        &self.successors
            [self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn edges(&self) -> impl Iterator<Item = [u32; 2]> + Clone {
        (0..self.nodes() as u32)
            .flat_map(|from| self.successors(from).iter().map(move |&to| [from, to]))
    }

    pub fn reversed(&self) -> Self {
        Self::new(self.nodes(), self.edges().map(|[from, to]| [to, from]))
    }

    /// Marks all that can be reached from `start` over nodes that are not marked yet, and over edges
    /// that are allowed.
    pub fn mark(&self, start: u32, marks: &mut [bool], is_allowed: impl Fn(u32, u32) -> bool) {
        let mut open = vec![start];
        marks[start as usize] = true;
        while let Some(from) = open.pop() {
            for &to in self.successors(from) {
                if !marks[to as usize] && is_allowed(from, to) {
                    marks[to as usize] = true;
                    open.push(to);
                }
            }
        }
    }

    /// Walks depth first from `start`, over the nodes that are not seen yet. `enter` gets each node
    /// and the node that it was reached from. `leave` gets each node after all its successors.
    pub fn walk(
        &self,
        start: u32,
        is_seen: &mut [bool],
        mut enter: impl FnMut(u32, u32),
        mut leave: impl FnMut(u32),
    ) {
        let mut open = Vec::new();
        if !std::mem::replace(&mut is_seen[start as usize], true) {
            enter(start, start);
            open.push((start, self.successors(start).iter()));
        }
        while let Some((node, rest)) = open.last_mut() {
            let node = *node;
            match rest.find(|&&next| !is_seen[next as usize]) {
                Some(&next) => {
                    is_seen[next as usize] = true;
                    enter(next, node);
                    open.push((next, self.successors(next).iter()));
                }
                None => {
                    leave(node);
                    open.pop();
                }
            }
        }
    }
}
