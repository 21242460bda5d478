# The calibration paper's experiment on CAPTOR node 17013, sensor 1: every model with and without TimeGAN,
# and then each network as a float and as an int8 file. The networks have the paper's epochs and batch.
# Paths are relative to this file. Put the file in jobs/data/captor, as docs/calibration.md describes.
steps:
  - ingest:
      dataset: captor
      files: [data/captor/captor17013-sensor1.csv]
      columns: {RefSt: o3, Sensor_O3: raw}
      date_order: dmy
      start: 2017-06-21
      end: 2017-08-11
  - calibrate:
      dataset: captor
      reference: o3
      inputs: [raw, temperature, humidity]
      model: [auto, gru, gru-attention, lstm-attention, cnn-attention, transformer, vae-regressor, tft]
      augment: [none, timegan]
      settings: {epochs: 20, batch: 32}
      quick: {model: [tft], folds: 2, settings: {epochs: 5, timegan.steps: 50}}
      name: captor
  - edge: {run: captor, model: tft with timegan, output: captor/tft.onnx}
  - edge: {run: captor, model: tft with timegan, output: captor/tft-int8.onnx, int8: true}
  - edge: {run: captor, model: transformer with timegan, output: captor/transformer.onnx, quick: skip}
  - edge: {run: captor, model: transformer with timegan, output: captor/transformer-int8.onnx, int8: true, quick: skip}
  - edge: {run: captor, model: gru with timegan, output: captor/gru.onnx, quick: skip}
  - edge: {run: captor, model: gru with timegan, output: captor/gru-int8.onnx, int8: true, quick: skip}
  - edge: {run: captor, model: gru-attention with timegan, output: captor/gru-attention.onnx, quick: skip}
  - edge: {run: captor, model: gru-attention with timegan, output: captor/gru-attention-int8.onnx, int8: true, quick: skip}
  - edge: {run: captor, model: lstm-attention with timegan, output: captor/lstm-attention.onnx, quick: skip}
  - edge: {run: captor, model: lstm-attention with timegan, output: captor/lstm-attention-int8.onnx, int8: true, quick: skip}
  - edge: {run: captor, model: cnn-attention with timegan, output: captor/cnn-attention.onnx, quick: skip}
  - edge: {run: captor, model: cnn-attention with timegan, output: captor/cnn-attention-int8.onnx, int8: true, quick: skip}
  - edge: {run: captor, model: vae-regressor with timegan, output: captor/vae-regressor.onnx, quick: skip}
  - edge: {run: captor, model: vae-regressor with timegan, output: captor/vae-regressor-int8.onnx, int8: true, quick: skip}
