// For each point of a square picture, the steps until it escapes. Neighbouring lanes leave the loop at different times.
#pragma OPENCL FP_CONTRACT OFF

kernel void mandelbrot(uint width, float pixel, uint limit, global uint *steps) {
    uint column = get_global_id(0), row = get_global_id(1);
    float cx = column * pixel - 2.0f, cy = row * pixel - 1.5f, x = 0, y = 0;
    uint step = 0;
    while (step < limit && x * x + y * y <= 4.0f) {
        float next_x = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next_x;
        step++;
    }
    steps[row * width + column] = step;
}
