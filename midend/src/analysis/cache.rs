//! Caches the analyses of a function's control-flow graph from one pass to the next.
//!
//! Passes do not say what they preserve, so they cannot say it wrongly. The cache keeps a copy of the graph that its
//! analyses describe, and every query first compares that with the function. The comparison is one walk over the
//! edges with no allocation, which costs far less than any of the analyses.

use std::cell::OnceCell;
use std::rc::Rc;

use wavesmith_frontend::ir::{Body, Cfg, DominatorTree};

use super::loops::LoopNest;

/// Holds `Results` for as long as a graph stays the same. It serves any IR whose graph can be written as numbers.
#[derive(Default)]
pub struct AnalysisCache<Results> {
    graph: Vec<u32>,
    /// The buffer into which each query writes the current graph.
    scratch: Vec<u32>,
    results: Results,
}

impl<Results: Default> AnalysisCache<Results> {
    /// The results for the current graph: those so far if it is unchanged, and empty ones otherwise.
    ///
    /// `encode_graph` must append to the vector everything that the results depend on.
    pub fn results(&mut self, encode_graph: impl FnOnce(&mut Vec<u32>)) -> &Results {
        self.scratch.clear();
        encode_graph(&mut self.scratch);
        if self.scratch != self.graph {
            std::mem::swap(&mut self.scratch, &mut self.graph);
            self.results = Results::default();
        }
        &self.results
    }
}

/// The cached analyses of one IR function.
///
/// Each result is a shared snapshot, so a pass may keep it while it edits the body.
#[derive(Default)]
pub(crate) struct Analyses(AnalysisCache<CfgAnalyses>);

#[derive(Default)]
struct CfgAnalyses {
    cfg: OnceCell<Rc<Cfg>>,
    dominators: OnceCell<Rc<DominatorTree>>,
    /// Holds `None` if the graph is irreducible.
    loops: OnceCell<Option<Rc<LoopNest>>>,
}

impl CfgAnalyses {
    fn cfg(&self, body: &Body) -> Rc<Cfg> {
        self.cfg.get_or_init(|| Rc::new(Cfg::new(body))).clone()
    }

    fn dominators(&self, body: &Body) -> Rc<DominatorTree> {
        self.dominators.get_or_init(|| Rc::new(DominatorTree::new(&self.cfg(body)))).clone()
    }

    fn loops(&self, body: &Body) -> Option<Rc<LoopNest>> {
        let compute = || LoopNest::from_dominators(body, self.cfg(body), self.dominators(body)).map(Rc::new);
        self.loops.get_or_init(compute).clone()
    }
}

impl Analyses {
    fn current(&mut self, body: &Body) -> &CfgAnalyses {
        self.0.results(|graph| {
            // The analyses' tables have an entry for every block in the arena, even a deleted one.
            graph.push(body.blocks.len() as u32);
            for &block in &body.layout {
                let successors = body.successors(block);
                graph.extend([block.as_u32(), successors.len() as u32]);
                graph.extend(successors.iter().map(|successor| successor.as_u32()));
            }
        })
    }

    pub fn cfg(&mut self, body: &Body) -> Rc<Cfg> {
        self.current(body).cfg(body)
    }

    pub fn cfg_and_dominators(&mut self, body: &Body) -> (Rc<Cfg>, Rc<DominatorTree>) {
        let current = self.current(body);
        (current.cfg(body), current.dominators(body))
    }

    /// The natural loops, or `None` if the graph is irreducible.
    pub fn loops(&mut self, body: &Body) -> Option<Rc<LoopNest>> {
        self.current(body).loops(body)
    }

    /// Checks that each result that a query would now return from the cache equals a fresh one.
    pub fn verify(&mut self, body: &Body) -> Result<(), String> {
        let cached = self.current(body);
        let fresh = CfgAnalyses::default();
        let stale = if cached.cfg.get().is_some_and(|cfg| *cfg != fresh.cfg(body)) {
            "control-flow graph"
        } else if cached.dominators.get().is_some_and(|dominators| *dominators != fresh.dominators(body)) {
            "dominator tree"
        } else if cached.loops.get().is_some_and(|loops| *loops != fresh.loops(body)) {
            "loop nest"
        } else {
            return Ok(());
        };
        Err(format!("the cached {stale} is stale"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body_with_loop() -> Body {
        let text = "define void @f(i1 %c) {\n br label %a\na:\n br i1 %c, label %a, label %b\nb:\n ret void\n}";
        let mut module = wavesmith_frontend::parse(text.as_bytes()).unwrap();
        std::mem::take(module.split().1[0].1)
    }

    fn remove_back_edge(body: &mut Body) {
        let branch = body.terminator(body.layout[1]);
        body[branch].blocks[0] = body.layout[2];
    }

    #[test]
    fn a_result_is_reused_until_an_edge_changes() {
        let mut body = body_with_loop();
        let mut analyses = Analyses::default();
        let first = analyses.loops(&body).unwrap();
        assert_eq!(first.loops.len(), 1);
        assert!(Rc::ptr_eq(&first, &analyses.loops(&body).unwrap()));
        remove_back_edge(&mut body);
        assert_eq!(analyses.loops(&body).unwrap().loops.len(), 0);
    }

    #[test]
    fn the_verifier_finds_a_stale_result() {
        let mut body = body_with_loop();
        let old_loops = Analyses::default().loops(&body);
        remove_back_edge(&mut body);
        let mut analyses = Analyses::default();
        analyses.cfg(&body);
        assert_eq!(analyses.verify(&body), Ok(()));
        analyses.0.results.loops = old_loops.into();
        assert_eq!(analyses.verify(&body), Err("the cached loop nest is stale".into()));
    }
}
