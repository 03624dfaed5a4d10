<!--
  An FR3 arm with a gripper in the style of the Robotiq 2F-85, built from primitives on the published kinematics.
  Group 3 collides and carries the mass. Group 1 is only drawn, and so are the two inner links of the fingers.
  The armature keeps the torque-limited PD controller stable at this time step.
-->
<mujoco model="robotrial blocks">
  <compiler angle="radian" autolimits="true" inertiagrouprange="3 3"/>
  <option timestep="0.005" integrator="implicitfast" cone="elliptic" impratio="10" iterations="50" ls_iterations="30">
    <!-- Without nativeccd both engines use the same box-box collider. -->
    <flag nativeccd="disable"/>
  </option>
  <statistic extent="1"/>
  <visual>
    <map znear="0.01" zfar="20"/>
    <headlight ambient="0.55 0.55 0.55" diffuse="0.5 0.5 0.5" specular="0 0 0"/>
  </visual>

  <default>
    <geom solref="0.01 1" solimp="0.98 0.999 0.001"/>
    <equality solref="0.01 1" solimp="0.99 0.999 0.001"/>
    <default class="solid"><geom group="3" contype="1" conaffinity="0" friction="0.5"/>
      <default class="pad"><geom type="box" priority="2" friction="1" mass="0.02"/></default>
    </default>
    <default class="shell"><geom group="1" contype="0" conaffinity="0" mass="0" rgba="0.95 0.95 0.95 1"/>
      <default class="seam"><geom type="cylinder" rgba="0.16 0.16 0.18 1"/></default>
      <default class="black"><geom type="box" rgba="0.13 0.13 0.14 1"/></default>
      <default class="steel"><geom type="box" rgba="0.62 0.63 0.66 1"/></default>
    </default>
    <default class="arm"><joint armature="0.1"/></default>
    <default class="linkage"><joint armature="0.005"/></default>
  </default>

  <worldbody>
    <body name="panda_link0">
      <geom class="shell" type="cylinder" fromto="0 0 0 0 0 0.14" size="0.062"/>
      <geom class="shell" type="cylinder" fromto="-0.02 0 0.012 -0.02 0 0.05" size="0.09"/>
      <geom class="seam" fromto="-0.02 0 0 -0.02 0 0.012" size="0.095"/>
      <geom class="seam" fromto="0 0 0.138 0 0 0.148" size="0.058"/>
      <body name="panda_link1" pos="0 0 0.333" gravcomp="1">
        <joint name="panda_joint1" class="arm" range="-2.7437 2.7437"/>
        <geom class="solid" type="capsule" fromto="0 0 -0.14 0 0 0" size="0.06" mass="2.9"/>
        <geom class="shell" type="capsule" fromto="0 0 -0.135 0 -0.025 -0.02" size="0.056"/>
        <geom class="shell" type="capsule" fromto="0 -0.05 0 0 0.05 0" size="0.058"/>
        <geom class="seam" fromto="0 -0.004 0 0 0.004 0" size="0.061"/>
        <body name="panda_link2" quat="1 -1 0 0" gravcomp="1">
          <joint name="panda_joint2" class="arm" range="-1.7837 1.7837"/>
          <geom class="solid" type="capsule" fromto="0 0 0 0 -0.16 0" size="0.06" mass="3"/>
          <geom class="shell" type="capsule" fromto="0 -0.02 0.025 0 -0.16 0" size="0.055"/>
          <geom class="seam" fromto="0 -0.186 0 0 -0.196 0" size="0.057"/>
          <body name="panda_link3" pos="0 -0.316 0" quat="1 1 0 0" gravcomp="1">
            <joint name="panda_joint3" class="arm" range="-2.9007 2.9007"/>
            <geom class="solid" type="capsule" fromto="0 0 -0.1 0.0825 0 0" size="0.055" mass="2.2"/>
            <geom class="shell" type="capsule" fromto="0 0 -0.1 0.07 0.03 -0.012" size="0.053"/>
            <geom class="shell" type="capsule" fromto="0.0825 -0.045 0 0.0825 0.045 0" size="0.054"/>
            <geom class="seam" fromto="0.0825 -0.004 0 0.0825 0.004 0" size="0.057"/>
            <body name="panda_link4" pos="0.0825 0 0" quat="1 1 0 0" gravcomp="1">
              <joint name="panda_joint4" class="arm" range="-3.0421 -0.1518"/>
              <geom class="solid" type="capsule" fromto="0 0 0 -0.0825 0.1 0" size="0.055" mass="2.6"/>
              <geom class="shell" type="capsule" fromto="-0.012 0.012 0.03 -0.0825 0.1 0" size="0.052"/>
              <geom class="seam" fromto="-0.0825 0.12 0 -0.0825 0.13 0" size="0.054"/>
              <body name="panda_link5" pos="-0.0825 0.384 0" quat="1 -1 0 0" gravcomp="1">
                <joint name="panda_joint5" class="arm" range="-2.8065 2.8065"/>
                <geom class="solid" type="capsule" fromto="0 0 -0.22 0 0.04 0" size="0.05" mass="2.3"/>
                <geom class="shell" type="capsule" fromto="0 0 -0.235 0 0.012 -0.18" size="0.051"/>
                <geom class="shell" type="capsule" fromto="0 0.02 -0.18 0 0.068 -0.02" size="0.036"/>
                <geom class="shell" type="capsule" fromto="0 -0.005 0 0 0.06 0" size="0.047"/>
                <geom class="seam" fromto="0 0.018 0 0 0.026 0" size="0.05"/>
                <body name="panda_link6" quat="1 1 0 0" gravcomp="1">
                  <joint name="panda_joint6" class="arm" range="0.5445 4.5169"/>
                  <geom class="solid" type="capsule" fromto="0 0 0 0.088 0 0" size="0.048" mass="1.8"/>
                  <geom class="shell" type="capsule" fromto="0 0 0.005 0.08 0 0" size="0.042"/>
                  <geom class="shell" type="capsule" fromto="0.088 0.03 0 0.088 -0.03 0" size="0.045"/>
                  <body name="panda_link7" pos="0.088 0 0" quat="1 1 0 0" gravcomp="1">
                    <joint name="panda_joint7" class="arm" range="-3.0159 3.0159"/>
                    <geom class="solid" type="capsule" fromto="0 0 0.05 0 0 0.1" size="0.043" mass="0.63"/>
                    <geom class="seam" fromto="0 0 0.046 0 0 0.056" size="0.046"/>
                    <geom class="shell" type="cylinder" fromto="0 0 0.056 0 0 0.098" size="0.044"/>
                    <geom class="steel" type="cylinder" fromto="0 0 0.098 0 0 0.108" size="0.032"/>
                    <body name="robotiq_arg2f_base_link" pos="0 0 0.107" quat="1 0 0 1" gravcomp="1">
                      <geom name="palm" class="solid" type="box" pos="0 0 0.043" size="0.04 0.032 0.041" mass="0.7"/>
                      <geom name="camera_case" class="solid" type="box" pos="0 0.08 0.005" euler="0.34 0 0"
                            size="0.058 0.014 0.013" mass="0.06"/>
                      <geom class="black" type="cylinder" fromto="0 0 0.001 0 0 0.04" size="0.0375"/>
                      <geom class="black" pos="0 0 0.06" size="0.038 0.024 0.022"/>
                      <geom class="steel" pos="0 0.055 0.003" size="0.014 0.022 0.003"/>
                      <geom class="black" pos="0 0.08 0.005" euler="0.34 0 0" size="0.058 0.014 0.013"/>
                      <camera name="gripper_camera"/>
                      <body name="left_knuckle" pos="-0.0306 0 0.0657" gravcomp="1">
                        <joint name="finger_joint" class="linkage" axis="0 1 0" damping="1"/>
                        <geom name="left_link" class="solid" type="capsule" fromto="-0.03 0 0 -0.036 0 0.04" size="0.008" mass="0.04"/>
                        <geom class="steel" fromto="0 0 0 -0.0314 0 -0.0045" size="0.006 0.006"/>
                        <geom class="black" fromto="-0.0314 0 -0.008 -0.0382 0 0.046" size="0.006 0.012"/>
                        <body name="left_finger" pos="-0.0382 0 0.0425" gravcomp="1">
                          <joint name="left_finger_joint" class="linkage" axis="0 -1 0"/>
                          <geom name="left_pad" class="pad" pos="0.0205 0 0.0324" size="0.0055 0.011 0.01875"/>
                          <geom class="black" fromto="-0.003 0 -0.001 0.022 0 0.011" size="0.007 0.0105"/>
                          <geom class="black" pos="0.019 0 0.031" size="0.004 0.0108 0.0195"/>
                          <geom class="steel" pos="0.0245 0 0.0324" size="0.0015 0.011 0.01875"/>
                        </body>
                      </body>
                      <body name="right_knuckle" pos="0.0306 0 0.0657" quat="0 0 0 1" gravcomp="1">
                        <joint name="right_knuckle_joint" class="linkage" axis="0 1 0"/>
                        <geom name="right_link" class="solid" type="capsule" fromto="-0.03 0 0 -0.036 0 0.04" size="0.008" mass="0.04"/>
                        <geom class="steel" fromto="0 0 0 -0.0314 0 -0.0045" size="0.006 0.006"/>
                        <geom class="black" fromto="-0.0314 0 -0.008 -0.0382 0 0.046" size="0.006 0.012"/>
                        <body name="right_finger" pos="-0.0382 0 0.0425" gravcomp="1">
                          <joint name="right_finger_joint" class="linkage" axis="0 -1 0"/>
                          <geom name="right_pad" class="pad" pos="0.0205 0 0.0324" size="0.0055 0.011 0.01875"/>
                          <geom class="black" fromto="-0.003 0 -0.001 0.022 0 0.011" size="0.007 0.0105"/>
                          <geom class="black" pos="0.019 0 0.031" size="0.004 0.0108 0.0195"/>
                          <geom class="steel" pos="0.0245 0 0.0324" size="0.0015 0.011 0.01875"/>
                        </body>
                      </body>
                      <body name="left_inner_link" pos="-0.0127 0 0.0722">
                        <joint name="left_inner_joint" axis="0 1 0"/>
                        <inertial pos="0 0 0" mass="0.01" diaginertia="1e-5 1e-5 1e-5"/>
                        <geom class="black" fromto="0 0 0 -0.0382 0 0.0425" size="0.004 0.016"/>
                      </body>
                      <body name="right_inner_link" pos="0.0127 0 0.0722" quat="0 0 0 1">
                        <joint name="right_inner_joint" axis="0 1 0"/>
                        <inertial pos="0 0 0" mass="0.01" diaginertia="1e-5 1e-5 1e-5"/>
                        <geom class="black" fromto="0 0 0 -0.0382 0 0.0425" size="0.004 0.016"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint joint1="right_knuckle_joint" joint2="finger_joint"/>
    <joint joint1="left_finger_joint" joint2="finger_joint"/>
    <joint joint1="right_finger_joint" joint2="right_knuckle_joint"/>
  </equality>

  <!-- Each episode sets the arm's gains. The finger's 1 Nm against its joint's damping gives 1 rad/s. -->
  <actuator>
    <position joint="panda_joint1" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="panda_joint2" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="panda_joint3" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="panda_joint4" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="panda_joint5" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="panda_joint6" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="panda_joint7" kp="1" kv="1" forcerange="-1 1"/>
    <position joint="finger_joint" kp="100" forcerange="-1 1"/>
  </actuator>
</mujoco>
