// The first row that suits a layer gives its tile shape. `scripts/tune-tiles` puts a card's own rows first.
// Architecture from, layer, bits of a feature, and at most these inputs, outputs and rows.
// clang-format off
{80, Layer::convolution, Bits::any, 8, 16, any, "32x16x8"},
{80, Layer::convolution, Bits::any, 8, any, any, "32x64x8"},
{80, Layer::convolution, Bits::any, 16, 16, any, "32x16x16"},
{80, Layer::convolution, Bits::any, 16, any, any, "32x64x16"},
{80, Layer::convolution, Bits::any, any, 32, any, "32x32x32"},
{80, Layer::convolution, Bits::any, any, any, 2048, "16x64x32"},
{80, Layer::convolution, Bits::any, any, 64, any, "32x64x32"},
{80, Layer::convolution, Bits::any, any, 128, any, "32x128x32"},
{80, Layer::convolution, Bits::any, any, any, 8192, "32x128x32"},
{80, Layer::convolution, Bits::sixteen, any, any, any, "64x256x32"},
{80, Layer::convolution, Bits::any, any, any, any, "32x256x32"},
{80, Layer::linear, Bits::any, any, 32, any, "64x32"},
{80, Layer::linear, Bits::any, any, 64, any, "64x64"},
{80, Layer::linear, Bits::any, any, any, 2048, "16x128"},
{80, Layer::linear, Bits::any, any, any, 16384, "64x64"},
{80, Layer::linear, Bits::any, any, any, any, "64x128"},
