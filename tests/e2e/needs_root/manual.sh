# shellcheck shell=bash
# What the manual's commands find around them. $WATTRIG is the executable, and $SOURCE the repository.
set -e
ip link set lo up
for file in hosts nsswitch.conf; do mount --bind etc/$file /etc/$file; done

grpcurl() { :; }

# Runs are made short, and NCS2s simulated. What takes a download is only parsed, and what takes long
# or asks questions is left to its own test.
wattrig() {
    echo "wattrig $*" >>~/typed
    case "$*" in
    *agent*) exec "$WATTRIG" "$@" ;;
    demo* | install*mobilenet* | calibrate*) set -- "$@" --help ;;
    run*paper-simulated*) set -- "$@" --dry-run ;;
    doctor*) set -- "$@" --model builtin:null ;;
    *loadgen.*) set -- "$@" --set loadgen.min_duration_ms=100 ;;
    *"--mode peak"*) set -- "$@" --set mode=performance --set target_qps=400 ;;&
    bench*)
        local words=("${@//ncs2/sim:ncs2}")
        set -- "${words[@]//ncs2:2-?/ncs2}" --set duration=100ms --set warmup=0s --set idle=100ms --set repeats=1
        ;;
    esac
    # Whether a run this short is valid, or slower than another, is not the question.
    "$WATTRIG" "$@" || [[ $1:$? =~ ^(bench:3|run:3|compare:[13])$ ]]
}

# The tutorial's, with a simulated stick.
start_lab() {
    "$WATTRIG" init pi4.lab --power meter.lab
    cp "$SOURCE/deploy/lab.toml" .
    rm -f agent.log meter.log
    "$WATTRIG" agent --tls tls/hosts/pi4.pem --config etc/agent.toml >agent.log &
    "$WATTRIG" power-agent --tls tls/hosts/meter.pem --config etc/power-agent.toml >meter.log &
    until grep -qs listening agent.log && grep -qs listening meter.log; do sleep 0.05; done
}

# MODEL NAME…
place() {
    for name in "${@:2}"; do install -D "data/models/$1" "$name"; done
}

# The reader's own files, as small as will do.
furnish() {
    local installed=$XDG_CACHE_HOME/wattrig/models/mobilenet-v1/mobilenet_v1_1.0_224_quant
    place mobilenet_v1_0.25_128_quant.tflite model.tflite "$installed.tflite"
    place mobilenet_v1_0.25_128_quant_edgetpu.tflite {model,MODEL,mobilenet}_edgetpu.tflite "${installed}_edgetpu.tflite"
    place mobilenet_v1_0.5_160_float.onnx model.onnx
    place mobilenet_v1_1.0_224_fp16.xml model.xml mobilenet_fp16.xml
    place mobilenet_v1_1.0_224_fp16.bin model.bin mobilenet_fp16.bin
    place ssd_mobilenet_v1_quant.tflite ssd-mobilenet-v1
    mkdir images resnet50
    head -n 10 data/classification/val_map.txt >images/val_map.txt
    cut -d ' ' -f 1 images/val_map.txt | xargs -I {} cp data/classification/{} images
    ln -s images imagenet-val && ln -s data/detection coco && ln -s . lab
    ln -s ../data/power-traces/mlperf-rpi4-offline resnet50/offline
    cp -r "$SOURCE/examples" .

    printf '%s\n' "model = 'builtin:null'" "device = 'sim:coral'" "repeats = 2" "duration = '0s'" "warmup = '0s'" "idle = '100ms'" >study.toml
    "$WATTRIG" run study.toml -o tuesday || (($? == 3))
    ln -s tuesday BASELINE && ln -s tuesday CANDIDATE
    echo "devices.coral = { kind = 'sim:coral', wire = 'wire' }" >etc/agent.toml
    echo "sensors.rail-a = { kind = 'sim:ina219', wire = 'wire', shunt = '0.1 ohm' }" >etc/power-agent.toml
}
