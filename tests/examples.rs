//! Every example gives what a plain loop on the host gives.

mod common;

use common::{wavesmith, words};

fn listed<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

fn run(arguments: &str) -> String {
    listed(words(&wavesmith(&words(&format!("run {arguments}")), b"").text()))
}

#[test]
fn the_readme_s_command_prints_what_it_says() {
    let mut lines = include_str!("../README.md").lines().skip_while(|line| !line.starts_with("$ cargo run"));
    let arguments = lines.next().unwrap().split_once(" -- ").unwrap().1;
    assert_eq!(wavesmith(&words(arguments), b"").text().trim(), lines.next().unwrap());
}

#[test]
fn saxpy() {
    let found =
        run(&format!("examples/saxpy.ll --grid 300 f32:2 in:f32:{} inout:f32:{}", listed(0..300), listed(1000..1300)));
    assert_eq!(found, listed((0..300).map(|i| 2 * i + 1000 + i)));
}

#[test]
fn collatz() {
    let found = run(&format!("examples/collatz.ll --grid 100 --block 100 inout:u32:{}", listed(0..100)));
    assert_eq!(found, listed((0..100).map(|x| if x % 2 == 0 { x / 2 } else { 3 * x + 1 })));
}

#[test]
fn reduce() {
    let values: Vec<u32> = (0..700).map(|i| i * i % 1013).collect();
    let found = run(&format!("examples/reduce.ll --grid 768 in:u32:{} u32:700 out:u32:3", listed(&values)));
    assert_eq!(found, listed(values.chunks(256).map(|group| group.iter().sum::<u32>())));
}

#[test]
fn matmul() {
    const N: usize = 24;
    let [a, b] = [7, 11].map(|step| (0..N * N).map(|i| (i * step % 13) as i32 - 6).collect::<Vec<_>>());
    let found = run(&format!(
        "examples/matmul.ll --grid {N},{N} u32:{N} in:f32:{} in:f32:{} out:f32:{}",
        listed(&a),
        listed(&b),
        N * N
    ));
    assert_eq!(found, listed((0..N * N).map(|i| (0..N).map(|k| a[i / N * N + k] * b[k * N + i % N]).sum::<i32>())));
}

#[test]
fn mandelbrot() {
    let steps = |index: u32| {
        let (cx, cy) = ((index % 48) as f32 * 0.0625 - 2.0, (index / 48) as f32 * 0.0625 - 1.5);
        let orbit = std::iter::successors(Some((0f32, 0f32)), |&(x, y)| Some((x * x - y * y + cx, 2.0 * x * y + cy)));
        orbit.take(50).take_while(|(x, y)| x * x + y * y <= 4.0).count()
    };
    let found = run("examples/mandelbrot.ll --grid 48,48 u32:48 f32:0.0625 u32:50 out:u32:2304");
    assert_eq!(found, listed((0..2304).map(steps)));
}
