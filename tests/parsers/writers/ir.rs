//! Writes float32 models in OpenVINO's IR format, version 11. Each layer has one output. A method
//! that adds a layer returns the layer's id, which later layers use as an input.

#[derive(Default)]
pub struct Net {
    layers: String,
    edges: String,
    /// The output shape of each layer, as `<dim>` elements.
    shapes: Vec<String>,
    pub weight_bytes: i64,
    /// The XML inside the element `model_info`.
    pub info: String,
}

impl Net {
    /// Adds an input. In `shape`, -1 is an open dimension.
    pub fn input(&mut self, name: &str, shape: &[i64]) -> usize {
        self.layer("Parameter", name, &[], shape)
    }

    pub fn weights(&mut self, shape: &[i64]) -> usize {
        let offset = self.weight_bytes;
        let size = 4 * shape.iter().product::<i64>();
        self.weight_bytes += size;
        self.add("Const", "w", &format!(r#" offset="{offset}" size="{size}""#), &[], shape)
    }

    pub fn layer(&mut self, kind: &str, name: &str, inputs: &[usize], shape: &[i64]) -> usize {
        self.add(kind, name, "", inputs, shape)
    }

    /// Adds a convolution with no padding.
    pub fn convolution(
        &mut self,
        name: &str,
        inputs: &[usize],
        stride: i64,
        shape: &[i64],
    ) -> usize {
        let data = format!(r#" strides="{stride}, {stride}" pads_begin="0,0" pads_end="0,0""#);
        self.add("Convolution", name, &data, inputs, shape)
    }

    pub fn output(&mut self, layer: usize) {
        self.layer("Result", "result", &[layer], &[]);
    }

    pub fn finish(&self) -> Vec<u8> {
        let Self { layers, edges, info, .. } = self;
        let info = format!("<rt_info><model_info>{info}</model_info></rt_info>");
        let net = format!(
            r#"<net version="11"><layers>{layers}</layers><edges>{edges}</edges>{info}</net>"#
        );
        format!("<?xml version=\"1.0\"?>\n{net}\n").into()
    }

    fn add(
        &mut self,
        kind: &str,
        name: &str,
        data: &str,
        inputs: &[usize],
        shape: &[i64],
    ) -> usize {
        let id = self.shapes.len();
        let mut ports = String::new();
        for (port, &from) in (1..).zip(inputs) {
            ports += &format!(r#"<port id="{port}">{}</port>"#, self.shapes[from]);
            self.edges += &format!(
                r#"<edge from-layer="{from}" from-port="0" to-layer="{id}" to-port="{port}"/>"#
            );
        }
        let dims: String = shape.iter().map(|size| format!("<dim>{size}</dim>")).collect();
        let name = name.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&#34;");
        self.layers += &format!(
            r#"<layer id="{id}" name="{name}" type="{kind}" version="opset1"><data element_type="f32"{data}/>
<input>{ports}</input><output><port id="0" precision="FP32">{dims}</port></output></layer>"#
        );
        self.shapes.push(dims);
        id
    }
}
